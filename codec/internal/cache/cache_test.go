package cache

import (
	"fmt"
	"testing"
)

func TestKeepsWhatIsUsedWithinItsBound(t *testing.T) {
	const size = 1 << 20
	var c Cache[int]
	hot := []byte("hot")
	c.Put(hot, -1, size)
	for i := range 200 {
		c.Put(fmt.Append(nil, i), i, size)
		if v, ok := c.Get(hot); !ok || v != -1 {
			t.Fatalf("after %d others, the entry in use is gone", i)
		}
		if n := len(c.young) + len(c.old); n*size > MaxBytes {
			t.Fatalf("it holds %d entries", n)
		}
	}
	if _, ok := c.Get([]byte("0")); ok {
		t.Error("an entry that was never used is still there")
	}
}

func TestReplacingAnEntryEvictsNoOther(t *testing.T) {
	var c Cache[int]
	c.Put([]byte("other"), 0, 1)
	for i := range 200 {
		c.Put([]byte("key"), i, 1<<20)
	}
	v, _ := c.Get([]byte("key"))
	if _, ok := c.Get([]byte("other")); !ok || v != 199 {
		t.Errorf("the other entry is there: %t; the value is %d", ok, v)
	}
}

func TestKeepsAnEntryOverTheBound(t *testing.T) {
	var c Cache[int]
	c.Put([]byte("key"), 1, 2*MaxBytes)
	if _, ok := c.Get([]byte("key")); !ok {
		t.Error("it is gone")
	}
}
