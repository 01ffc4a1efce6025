require "json"
require "redis"

REDIS = Redis.new(url: ENV.fetch("REDIS_URL", "redis://localhost:6379"))

#: (String, untyped) -> Integer
def enqueue(queue, payload)
  REDIS.lpush("queue:#{queue}", JSON.generate({ payload: payload }))
end

enqueue("emails", { to: ARGV.fetch(0) })
