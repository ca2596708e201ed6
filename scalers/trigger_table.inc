// Every trigger, as the function in weir::scalers that returns its TriggerType.

// Brokers and databases
WEIR_TRIGGER(Redis)
WEIR_TRIGGER(RedisCluster)
WEIR_TRIGGER(RedisClusterStreams)
WEIR_TRIGGER(RedisSentinel)
WEIR_TRIGGER(RedisSentinelStreams)
WEIR_TRIGGER(RedisStreams)

// Clouds

// Web services

// Others
