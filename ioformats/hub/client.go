package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unicode"
)

const (
	defaultEndpoint = "https://huggingface.co"
	defaultPatience = 30 * time.Second

	maxReplyBytes = 64 << 20
	maxPages      = 200
	maxFiles      = 200_000
)

var errOffline = errors.New("HF_HUB_OFFLINE forbids downloading the model; unset it, or give the path of a local copy")

var errSilent = errors.New("no answer")

// A client talks to one hub.
type client struct {
	endpoint *url.URL
	token    string
	rejected atomic.Bool   // the hub has refused the token, so it is no longer sent
	patience time.Duration // how long the hub may stay silent
}

func newClient() (*client, error) {
	if isOn(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE"))) {
		return nil, errOffline
	}
	endpoint, err := url.Parse(strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), defaultEndpoint), "/"))
	if err != nil || endpoint.Host == "" {
		return nil, errors.New("HF_ENDPOINT is not a URL such as " + defaultEndpoint)
	}
	c := &client{endpoint: endpoint, token: findToken(), patience: defaultPatience}
	if seconds, err := strconv.ParseInt(os.Getenv("HF_HUB_DOWNLOAD_TIMEOUT"), 10, 32); err == nil && seconds > 0 {
		c.patience = time.Duration(seconds) * time.Second
	}
	return c, nil
}

func isOn(setting string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(setting))
}

// findToken prefers the environment to the file that `hf auth login` writes.
func findToken() string {
	if isOn(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
		return ""
	}
	saved, _ := os.ReadFile(expand(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(home(), "token"))))
	return strings.TrimSpace(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"), string(saved)))
}

// RoundTrip adds the token for the hub's own origin alone. A header on the
// request would follow redirects to subdomains and other ports.
func (c *client) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("User-Agent", "gqtui")
	if c.token != "" && !c.rejected.Load() && request.URL.Scheme == c.endpoint.Scheme && request.URL.Host == c.endpoint.Host {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	return http.DefaultTransport.RoundTrip(request)
}

// get requests an address, or a range of it such as "100-". The body fails if the hub falls silent.
func (c *client) get(ctx context.Context, address, byteRange string) (*http.Response, error) {
	withToken := c.token != "" && !c.rejected.Load()
	response, err := c.getOnce(ctx, address, byteRange)
	// The hub refuses a token that has expired even where it needs none.
	if withToken && response != nil && response.StatusCode == http.StatusUnauthorized {
		c.rejected.Store(true)
		response, err = c.getOnce(ctx, address, byteRange)
	}
	if err != nil && c.rejected.Load() && response != nil && response.StatusCode == http.StatusUnauthorized {
		return nil, errRejected
	}
	return response, err
}

// getOnce returns the closed response too if the hub refuses.
func (c *client) getOnce(ctx context.Context, address, byteRange string) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	body := &watchedBody{cancel: cancel, patience: c.patience}
	body.timer = time.AfterFunc(c.patience, func() { cancel(fmt.Errorf("%w for %v", errSilent, c.patience)) })
	response, err := c.send(ctx, address, byteRange)
	if err != nil {
		body.stop()
		return nil, err
	}
	body.ReadCloser, response.Body = response.Body, body
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusPartialContent {
		return response, errors.Join(refusal(response), body.Close())
	}
	return response, nil
}

func (c *client) send(ctx context.Context, address, byteRange string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	if byteRange != "" {
		request.Header.Set("Range", "bytes="+byteRange)
	}
	response, err := (&http.Client{Transport: c}).Do(request)
	if err != nil {
		// Unwrapping drops the address, which after a redirect carries a signature.
		return nil, fmt.Errorf("%s cannot be reached: %w", c.endpoint.Host, errors.Unwrap(err))
	}
	return response, nil
}

type watchedBody struct {
	io.ReadCloser
	timer    *time.Timer
	patience time.Duration
	cancel   context.CancelCauseFunc
}

func (b *watchedBody) Read(buffer []byte) (int, error) {
	b.timer.Reset(b.patience)
	return b.ReadCloser.Read(buffer)
}

func (b *watchedBody) Close() error {
	defer b.stop()
	return b.ReadCloser.Close()
}

func (b *watchedBody) stop() {
	b.timer.Stop()
	b.cancel(nil)
}

var nextLink = regexp.MustCompile(`<([^>]+)>;\s*rel="?next"?`)

// getJSON decodes one page, and returns the address of the next, or "".
func (c *client) getJSON(ctx context.Context, address string, into any) (next string, err error) {
	err = retry(ctx, func() (bool, error) {
		next, err = c.getPage(ctx, address, into)
		// Without a network, the user should learn so at once, or get the model from the cache.
		if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op != "read" || errors.Is(err, errSilent) {
			return false, refusedError(err.Error())
		}
		return false, err
	})
	return next, err
}

func (c *client) getPage(ctx context.Context, address string, into any) (next string, err error) {
	response, err := c.get(ctx, address, "")
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return "", fmt.Errorf("%s broke off its answer: %w", c.endpoint.Host, err)
	}
	if err := json.Unmarshal(reply, into); err != nil {
		return "", refusedError(fmt.Sprintf("%s does not answer like a hub: %v", c.endpoint.Host, err))
	}
	link := nextLink.FindStringSubmatch(response.Header.Get("Link"))
	if link == nil {
		return "", nil
	}
	// A mirror may pass on the real hub's links, so only the cursor is taken.
	target, err := url.Parse(link[1])
	if err != nil {
		return "", err
	}
	page, _, _ := strings.Cut(address, "?")
	return page + "?" + target.RawQuery, nil
}

func (c *client) commit(ctx context.Context, repo, revision string) (string, error) {
	var info struct{ SHA string }
	_, err := c.getJSON(ctx, fmt.Sprintf("%s/api/models/%s/revision/%s", c.endpoint, repo, url.PathEscape(revision)), &info)
	if err == nil && !hashPattern.MatchString(info.SHA) {
		err = fmt.Errorf("the hub gave %.50q for a commit", info.SHA)
	}
	return info.SHA, err
}

type treeItem struct {
	Type, Path, OID, XetHash string
	Size                     int64
	LFS                      struct {
		OID  string
		Size int64
	}
}

func (c *client) list(ctx context.Context, repo, commit string) (listing, error) {
	files := listing{}
	address := fmt.Sprintf("%s/api/models/%s/tree/%s?recursive=true", c.endpoint, repo, commit)
	for range maxPages {
		var page []treeItem
		var err error
		if address, err = c.getJSON(ctx, address, &page); err != nil {
			return nil, err
		}
		for _, item := range page {
			if !isFileName(item.Path) || item.Size < 0 {
				return nil, fmt.Errorf("the hub lists %.100q, which cannot be a file of the model", item.Path)
			}
			if item.Type == "file" {
				files[item.Path] = entry{Size: item.Size, BlobID: item.OID, SHA256: item.LFS.OID, LFSSize: item.LFS.Size, XetHash: item.XetHash}
			}
		}
		if len(files) > maxFiles {
			return nil, fmt.Errorf("it lists more than %d files", maxFiles)
		}
		if address == "" {
			return files, nil
		}
	}
	return nil, fmt.Errorf("its list of files runs over %d pages", maxPages)
}

// isFileName reports whether a path from a listing stays in its snapshot.
func isFileName(path string) bool {
	const longest = 4096
	return fs.ValidPath(path) && path != "." && len(path) <= longest && !strings.ContainsFunc(path, unicode.IsControl)
}

func (m *model) address(file string) string {
	return fmt.Sprintf("%s/%s/resolve/%s%s", m.client.endpoint, m.repo, m.commit, (&url.URL{Path: "/" + file}).EscapedPath())
}
