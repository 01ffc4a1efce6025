<?php
function enqueue(Redis $redis, string $queue, mixed $payload): void
{
    $job = json_encode(['payload' => $payload], JSON_THROW_ON_ERROR);
    $redis->lPush("queue:$queue", $job) or throw new RedisException($redis->getLastError());
}

// phpredis takes a URL only in parts.
$url = array_map('rawurldecode', parse_url(getenv('REDIS_URL') ?: 'redis://localhost:6379'));
$redis = new Redis();
$redis->connect(($url['scheme'] === 'rediss' ? 'tls://' : '') . $url['host'], (int) ($url['port'] ?? 6379));
if (isset($url['pass'])) $redis->auth([$url['user'] ?: 'default', $url['pass']]);
$redis->select((int) ltrim($url['path'] ?? '', '/')) or throw new RedisException($redis->getLastError());

enqueue($redis, 'emails', ['to' => $argv[1]]);
