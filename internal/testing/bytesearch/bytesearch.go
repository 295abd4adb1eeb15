// Package bytesearch looks for a text in stored files, and in all that they hold compressed. It shares no code with the product.
package bytesearch

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"io"

	"github.com/parquet-go/parquet-go"
)

// Holds searches a file's bytes, and the pages of Parquet or the blocks of Avro. One of those that it can't read is an error.
func Holds(file []byte, text string) (bool, error) {
	var inner [][]byte
	var err error
	switch {
	case bytes.HasPrefix(file, []byte("PAR1")):
		inner, err = parquetValues(file)
	case bytes.HasPrefix(file, []byte("Obj\x01")):
		inner, err = avroBlocks(file)
	}
	return bytes.Contains(bytes.Join(append(inner, file), nil), []byte(text)), err
}

// parquetValues includes the entries of a dictionary that no row uses.
func parquetValues(file []byte) (values [][]byte, err error) {
	f, err := parquet.OpenFile(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, err
	}
	add := func(page parquet.Page) {
		all := make([]parquet.Value, page.NumValues())
		n, _ := page.Values().ReadValues(all) // it ends with io.EOF
		for _, v := range all[:n] {
			values = append(values, v.AppendBytes(nil))
		}
	}
	for _, group := range f.RowGroups() {
		for _, chunk := range group.ColumnChunks() {
			pages := chunk.Pages()
			page, err := pages.ReadPage()
			if err == nil && page.Dictionary() != nil {
				add(page.Dictionary().Page())
			}
			for ; err == nil; page, err = pages.ReadPage() {
				add(page)
			}
			if !errors.Is(err, io.EOF) {
				return nil, err
			}
		}
	}
	return values, nil
}

// avroBlocks cuts a file at the 16 bytes that end its header and each block. A block starts with two numbers.
func avroBlocks(file []byte) (blocks [][]byte, err error) {
	parts := bytes.Split(file, file[len(file)-16:])
	if !bytes.Contains(parts[0], []byte("deflate")) {
		return nil, errors.New("the Avro file has another codec than deflate")
	}
	for _, part := range parts[1 : len(parts)-1] {
		_, rows := binary.Varint(part)
		_, size := binary.Varint(part[rows:])
		block, err := io.ReadAll(flate.NewReader(bytes.NewReader(part[rows+size:])))
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}
