#!lua flags=allow-oom
-- Stores the roster of replicas. A full Redis refuses a plain SET, and its output must still get out.
-- Arguments: the roster, and its life in ms.
return redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
