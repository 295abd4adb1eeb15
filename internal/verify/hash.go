package verify

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/lakefeed/lakefeed/internal/change"
)

type hash [16]byte

// hasher hashes keys and rows.
type hasher struct {
	schema change.Schema
	// live is a view of a batch without its dropped columns, in which old rows keep their values.
	live    change.Batch
	scratch []byte
}

func newHasher(schema change.Schema) *hasher {
	return &hasher{schema: schema}
}

// key hashes the folded key. A keyless row is its own key.
func (h *hasher) key(b *change.Batch, row int) hash {
	if len(h.schema.Key) == 0 {
		return h.values(b, row)
	}
	h.scratch = h.schema.AppendKey(h.scratch[:0], b, row)
	return h.sum()
}

func (h *hasher) row(b *change.Batch, row int) uint64 {
	if len(h.schema.Key) == 0 {
		return 0
	}
	sum := h.values(b, row)
	return binary.LittleEndian.Uint64(sum[:])
}

// values must be called for a batch's row 0 before any other.
func (h *hasher) values(b *change.Batch, row int) hash {
	if row == 0 {
		h.live.Columns = h.live.Columns[:0]
		for i, column := range h.schema.Columns {
			if !column.Dropped {
				h.live.Columns = append(h.live.Columns, b.Columns[i])
			}
		}
	}
	sum, scratch := h.live.SumValues(h.scratch[:0], row)
	h.scratch = scratch
	return hash(sum[:len(hash{})])
}

func (h *hasher) sum() hash {
	sum := sha256.Sum256(h.scratch)
	return hash(sum[:len(hash{})])
}
