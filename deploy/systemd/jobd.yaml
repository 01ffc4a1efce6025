# Run a job:      sudo jobd enqueue default '{"name":"Ada"}' --wait
# Producers' URL: sudo jobd redis-url
# Apply an edit:  sudo systemctl reload jobd    (restart, for the settings above "queues")

# A private Redis on 127.0.0.1:7479. To use your own, give its URL: redis://localhost:6379/0
redis: embedded
embedded:
  dir: /var/lib/jobd/redis

# Handlers run as the user jobd and start in this folder. They can write to /var/lib/jobd.
queues:
  default:
    # The payload arrives as JSON on stdin. Exit 0 succeeds, with stdout as the
    # result; exit 65 fails for good; anything else is retried.
    command: printf 'job %s got %s\n' "$JOBD_ID" "$(cat)"

  # POST each job to your application, with APP_TOKEN set in jobd.env:
  # emails:
  #   url: http://127.0.0.1:3000/jobs
  #   headers: {Authorization: "Bearer ${APP_TOKEN}"}
