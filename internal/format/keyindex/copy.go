package keyindex

import "os"

// Copy gives a file the cached index of another that has the same keys in the same rows.
// If there is none, Find builds it.
func (c *Cache) Copy(from, to Name) {
	x, _ := c.get(from)
	if c.dir != "" && (x == nil || x.hashed() && x.buckets == nil) {
		x, _ = loadWhole(c.path(from))
	}
	if x != nil && (!x.hashed() || x.buckets != nil) {
		c.Put(to, x)
	}
}

// loadWhole reads an index with its buckets, and checks each.
func loadWhole(path string) (*Index, error) {
	x, err := loadHead(path)
	if err != nil || !x.hashed() {
		return x, err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	at := x.header().bucketsAt()
	if int64(len(data)) != at+int64(x.starts[len(x.starts)-1]) {
		return nil, errDamaged
	}
	x.buckets = data[at:]
	for n, end := range x.starts[1:] {
		if bucketSum(x.seed(n), x.buckets[x.starts[n]:end-sumBytes]) != le.Uint32(x.buckets[end-sumBytes:]) {
			return nil, errDamaged
		}
	}
	return x, nil
}
