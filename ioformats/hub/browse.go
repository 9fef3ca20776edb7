package hub

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
)

// A header is read in small steps from the start of its file, so each request
// reads ahead, twice as far as the last.
const (
	firstReadAhead = 128 << 10
	maxReadAhead   = 8 << 20
)

// A Remote is a model whose files are read in place.
type Remote struct {
	// Path is what Download returns, if the cache has the model. Files is then empty.
	Path string
	// Files are those that Download would fetch.
	Files []File
}

// A File on the hub is read with ranged requests. It is safe for concurrent use.
type File struct {
	Name string // from the folder of the weights
	Size int64
	io.ReaderAt
}

// Browse finds a model without downloading it. Its files read under ctx.
func Browse(ctx context.Context, id string) (*Remote, error) {
	m, cached, err := locate(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", id, err)
	}
	if cached {
		return &Remote{Path: m.path()}, nil
	}
	remote := &Remote{}
	for _, name := range m.choice.files() {
		reader := &rangeReader{size: m.choice.listing[name].Size, ahead: firstReadAhead}
		reader.fill = func(buffer []byte, offset int64) error {
			return retry(ctx, func() (bool, error) { return false, m.client.readRange(ctx, m.address(name), buffer, offset) })
		}
		remote.Files = append(remote.Files, File{Name: m.choice.within(name), Size: reader.size, ReaderAt: reader})
	}
	return remote, nil
}

func (c *client) readRange(ctx context.Context, address string, buffer []byte, offset int64) error {
	response, err := c.get(ctx, address, fmt.Sprintf("%d-%d", offset, offset+int64(len(buffer))-1))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusPartialContent && offset > 0 {
		return refusedError("the hub does not serve parts of files; download the model first")
	}
	if _, err := io.ReadFull(response.Body, buffer); err != nil {
		return fmt.Errorf("the hub sent less than was asked: %w", err)
	}
	return nil
}

type rangeReader struct {
	fill func(buffer []byte, offset int64) error
	size int64

	mutex  sync.Mutex
	window []byte
	start  int64
	ahead  int64
}

func (r *rangeReader) ReadAt(buffer []byte, offset int64) (int, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	read := 0
	for read < len(buffer) {
		at := offset + int64(read)
		if at < 0 || at >= r.size {
			return read, io.EOF
		}
		if at < r.start || at >= r.start+int64(len(r.window)) {
			window := make([]byte, min(max(r.ahead, int64(len(buffer)-read)), r.size-at))
			if err := r.fill(window, at); err != nil {
				return read, err
			}
			r.window, r.start, r.ahead = window, at, min(2*r.ahead, maxReadAhead)
		}
		read += copy(buffer[read:], r.window[at-r.start:])
	}
	return read, nil
}
