package files

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"gqtui/ioformats/folder"
)

// Stamps has an item for each file that changes whenever the file does, and also when it is only touched or copied.
func (s *Sources) Stamps() (stamps []string) {
	for _, file := range s.noted {
		stamps = append(stamps, file.stamp)
	}
	slices.Sort(stamps)
	return stamps
}

// Fingerprint tells models apart at once, by samples of their large files. It does not depend on names or times,
// and is empty if a file cannot be read.
func (s *Sources) Fingerprint() string {
	const sampleBytes, readWhole = 64 << 10, 8 << 20
	samples := int64(max(16/max(len(s.files), 1), 2)) // each may be a seek on a slow disk
	sum, _ := s.sum(context.Background(), sampleBytes, func(size int64) int64 {
		if size <= readWhole {
			return sampleBytes
		}
		return size / samples
	})
	return sum
}

// Digest is a fingerprint of every byte.
func (s *Sources) Digest(ctx context.Context) (string, error) {
	const block = 1 << 20
	return s.sum(ctx, block, func(int64) int64 { return block })
}

// sum covers the files that bear on what the model computes. Of each it reads a block at every stride.
func (s *Sources) sum(ctx context.Context, block int, stride func(size int64) int64) (string, error) {
	var sums []string
	buffer := make([]byte, block)
	for _, file := range s.noted {
		if file.kind == folder.Licence || file.kind == folder.Card || file.kind == folder.Code {
			continue
		}
		sum, err := file.sum(ctx, buffer, stride(file.info.Size()))
		if err != nil {
			return "", fmt.Errorf("reading %s: %w", file.path, err)
		}
		sums = append(sums, sum)
	}
	slices.Sort(sums)
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, slices.Compact(sums)))), nil
}

// sum hashes a checksum of each block, which is several times faster than hashing the blocks.
func (n noted) sum(ctx context.Context, buffer []byte, stride int64) (string, error) {
	file, err := os.Open(n.path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sums, table := sha256.New(), crc32.MakeTable(crc32.Castagnoli)
	for offset := int64(0); offset < n.info.Size() && ctx.Err() == nil; offset += stride {
		read, err := file.ReadAt(buffer, offset)
		if err != nil && err != io.EOF {
			return "", err
		}
		sums.Write(binary.LittleEndian.AppendUint32(nil, crc32.Checksum(buffer[:read], table)))
	}
	return fmt.Sprintf("%d %x", n.info.Size(), sums.Sum(nil)), ctx.Err()
}
