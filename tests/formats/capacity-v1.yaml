schema: evenkeel.capacity/v1
time: 2026-10-19T12:00:00Z
clusters:
  - cluster: prod-east
    cpu_reserved: 91.5
    memory_reserved: 70
    cpu_used: 60
  - cluster: prod-west
    cpu_reserved: 30
    memory_reserved: 25
    cpu_used: 12.5
