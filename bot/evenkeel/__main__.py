from evenkeel.cli.main import main

main()
