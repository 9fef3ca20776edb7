package backend

import "sync"

// cacheEntries bounds a cache, whose values have a float for each row or column of a tensor.
const cacheEntries = 256

// A cache holds what can be computed again, and starts afresh when it is full. The zero value is ready.
type cache[K comparable, V any] struct {
	mutex  sync.Mutex
	values map[K]V
}

func (c *cache[K, V]) get(key K) (V, bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	value, ok := c.values[key]
	return value, ok
}

func (c *cache[K, V]) put(key K, value V) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.values == nil || len(c.values) >= cacheEntries {
		c.values = map[K]V{}
	}
	c.values[key] = value
}
