package hub

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"

	"gqtui/ioformats/folder"
)

const (
	parallelFiles = 4
	lockPause     = 100 * time.Millisecond
	bufferBytes   = 1 << 20
)

// largestReply is well under the 50 GB that the hub serves at once. It is a variable for tests.
var largestReply int64 = 20e9

// Progress counts the bytes of all the files being fetched.
type Progress struct {
	File        string // the one that last advanced
	Done, Total int64
}

type meter struct {
	mutex  sync.Mutex
	state  Progress
	report func(Progress)
}

func (m *meter) add(file string, bytes int64) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.state.File = file
	m.state.Done += bytes
	if m.report != nil {
		m.report(m.state)
	}
}

func (m *model) download(ctx context.Context, report func(Progress)) error {
	progress := &meter{report: report}
	var wanted []string
	for _, name := range m.choice.files() {
		file := m.choice.listing[name]
		if !hashPattern.MatchString(file.hash()) {
			return m.client.whyWithheld() // the hub masks the hashes of such files
		}
		if !hasSize(m.cache.snapshot(m.commit, name), file.Size) {
			wanted = append(wanted, name)
			progress.state.Total += file.Size
		}
	}
	if err := m.cache.saveListing(m.commit, m.choice.listing); err != nil {
		return fmt.Errorf("%w; set HF_HUB_CACHE to a folder that you can write to", err)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFiles)
	for _, name := range wanted {
		group.Go(func() error {
			if err := m.fetch(ctx, name, progress); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil || m.revision == m.commit {
		return err
	}
	// Last, so that an interrupted update leaves the older snapshot in use.
	return save(m.cache.in("refs", m.revision), []byte(m.commit))
}

// fetchSpares briefly tries to add to a cached model what its first downloader did without, such as its licence.
func (m *model) fetchSpares(ctx context.Context) {
	const patience = 3 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, name := range m.absentFiles(true) {
		if folder.KindOf(m.choice.within(name)) == folder.Description || !hashPattern.MatchString(m.choice.listing[name].hash()) {
			continue
		}
		var err error
		if m.client, err = newClient(); err != nil || m.fetch(ctx, name, &meter{}) != nil {
			return
		}
	}
}

// fetch makes sure of a file's blob, under the lock that huggingface_hub takes
// too, and links it into the snapshot.
func (m *model) fetch(ctx context.Context, name string, progress *meter) error {
	file := m.choice.listing[name]
	blob, link := m.cache.in("blobs", file.hash()), m.cache.snapshot(m.commit, name)
	lock := flock.New(m.cache.lock(file.hash()), flock.SetPermissions(0o664))
	if err := errors.Join(makeParent(blob), makeParent(link), makeParent(lock.Path())); err != nil {
		return err
	}
	if _, err := lock.TryLockContext(ctx, lockPause); err != nil {
		return err
	}
	defer lock.Close()

	t := &transfer{client: m.client, address: m.address(name), entry: file, advance: func(bytes int64) { progress.add(name, bytes) }}
	if hasSize(blob, file.Size) {
		t.advance(file.Size)
	} else if err := t.run(ctx, blob); err != nil {
		return err
	}
	target, err := filepath.Rel(filepath.Dir(link), blob)
	if err != nil {
		return err
	}
	return renameio.Symlink(target, link)
}

// A transfer appends to a partial blob, and hashes it on the way.
type transfer struct {
	entry
	client  *client
	address string
	advance func(bytes int64)

	part   *os.File
	digest hash.Hash
	done   int64
}

func (t *transfer) run(ctx context.Context, blob string) (err error) {
	if t.part, err = os.OpenFile(blob+".incomplete", os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666); err != nil {
		return err
	}
	defer t.part.Close()
	t.reset()
	if _, err := io.Copy(t, t.part); err != nil {
		return err
	}
	resumed := t.done > 0
	err = t.finish(ctx)
	if err == nil && resumed && !t.intact() {
		err = errors.Join(t.restart(), t.finish(ctx))
	}
	if err != nil {
		return err
	}
	if !t.intact() {
		return errors.Join(errors.New("what arrived does not have the size and hash that the hub lists; try again"), os.Remove(t.part.Name()))
	}
	if err := t.part.Sync(); err != nil {
		return err
	}
	return os.Rename(t.part.Name(), blob)
}

func (t *transfer) intact() bool {
	return t.done == t.Size && hex.EncodeToString(t.digest.Sum(nil)) == t.hash()
}

// Write counts and hashes bytes that the partial blob holds.
func (t *transfer) Write(data []byte) (int, error) {
	t.done += int64(len(data))
	t.advance(int64(len(data)))
	return t.digest.Write(data)
}

func (t *transfer) reset() {
	t.advance(-t.done)
	t.done, t.digest = 0, sha256.New()
	if t.SHA256 == "" {
		t.digest = sha1.New()
		_, _ = fmt.Fprintf(t.digest, "blob %d\x00", t.Size)
	}
}

func (t *transfer) restart() error {
	t.reset()
	return t.part.Truncate(0)
}

// finish fetches what is missing, taking up again after a broken connection.
func (t *transfer) finish(ctx context.Context) error {
	if t.done >= t.Size {
		return nil
	}
	furthest := t.done
	err := retry(ctx, func() (advanced bool, err error) {
		err = t.receive(ctx)
		advanced, furthest = t.done > furthest, max(t.done, furthest)
		return advanced, err
	})
	if err != nil && t.done > 0 {
		return fmt.Errorf("%w; %d of %d bytes are kept for the next run", err, t.done, t.Size)
	}
	return err
}

func (t *transfer) receive(ctx context.Context) error {
	byteRange := ""
	if t.Size-t.done > largestReply {
		byteRange = fmt.Sprintf("%d-%d", t.done, t.done+largestReply-1) // finish takes up the rest
	} else if t.done > 0 {
		byteRange = fmt.Sprintf("%d-", t.done)
	}
	response, err := t.client.get(ctx, t.address, byteRange)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusPartialContent {
		if err := t.restart(); err != nil {
			return err
		}
	}
	_, err = io.CopyBuffer(io.MultiWriter(t.part, t), io.LimitReader(response.Body, t.Size-t.done), make([]byte, bufferBytes))
	if err == nil && t.done < t.Size {
		return io.ErrUnexpectedEOF
	}
	return err
}
