// Package cache keeps what a decoder has worked out, such as a table's layout, within a bound.
package cache

// MaxBytes is the most that a cache holds. An entry of over half that takes a half to itself.
const MaxBytes = 32 << 20

// entryBytes is about what an entry takes besides its key and its value.
const entryBytes = 64

// Cache keeps what was used lately. Entries go into a young generation. When that has
// half of [MaxBytes] it becomes the old one, and what was not used since the last such
// turn is dropped. The zero value is ready. It is not safe for concurrent use.
type Cache[V any] struct {
	young, old map[string]entry[V]
	bytes      int // in young
}

type entry[V any] struct {
	value V
	bytes int
}

// Get returns the value under key, and counts that as a use.
func (c *Cache[V]) Get(key []byte) (V, bool) {
	e, ok := c.young[string(key)]
	if !ok {
		if e, ok = c.old[string(key)]; ok {
			c.Put(key, e.value, e.bytes)
		}
	}
	return e.value, ok
}

// Put stores a value that keeps about that many bytes alive. It copies the key.
func (c *Cache[V]) Put(key []byte, value V, bytes int) {
	overhead := entryBytes + len(key)
	if replaced, ok := c.young[string(key)]; ok {
		c.bytes -= overhead + replaced.bytes
		delete(c.young, string(key))
	}
	delete(c.old, string(key))
	if c.young == nil || c.bytes > 0 && c.bytes+overhead+bytes > MaxBytes/2 {
		c.young, c.old, c.bytes = map[string]entry[V]{}, c.young, 0
	}
	c.young[string(key)] = entry[V]{value, bytes}
	c.bytes += overhead + bytes
}
