# A way to try evenkeel: it comments on pull requests that move a workload, and can change no file.
name: evenkeel evidence

on: pull_request

permissions: {}

jobs:
  evidence:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: read
      pull-requests: write
    concurrency:
      group: evenkeel-evidence-${{ github.ref }}
      cancel-in-progress: true
    steps:
      - id: evenkeel
        uses: OWNER/evenkeel@REF
        with:
          kubeconfig: ${{ secrets.EVENKEEL_KUBECONFIG }}
      # Without this step, a blocked move leaves the job green.
      - if: steps.evenkeel.outputs.decision == 'blocked'
        run: exit 1
