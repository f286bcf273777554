image: memcached:1.6
megabytes: 64
