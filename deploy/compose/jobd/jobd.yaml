redis: redis://redis:6379/0
shutdown_grace: 25s # if you raise it, raise stop_grace_period in compose.yaml too

queues:
  default:
    command: printf '%s got %s\n' "$(hostname)" "$(cat)"
