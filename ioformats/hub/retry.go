package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"
)

const (
	maxRetries = 5 // in a row that bring no new byte
	maxWait    = 30 * time.Second
)

// firstPause doubles with each retry. It is a variable so that tests need not wait.
var firstPause = 500 * time.Millisecond

// A refusedError is an answer of the hub that trying again will not change.
type refusedError string

func (e refusedError) Error() string { return string(e) }

const (
	errGated    refusedError = "the model is gated; accept its terms on the hub and set HF_TOKEN"
	errRejected refusedError = "the hub does not accept your token, and does not offer the model without one; " +
		"log in again with `hf auth login` or set a new HF_TOKEN, and check the name"
)

// A busyError is an answer that may be different after a wait.
type busyError struct {
	status int
	wait   time.Duration
}

func (e busyError) Error() string {
	return fmt.Sprintf("the hub answered HTTP %d; try again later", e.status)
}

func refusal(response *http.Response) error {
	switch code, status, wait := response.Header.Get("X-Error-Code"), response.StatusCode, askedWait(response); {
	case code == "GatedRepo":
		return errGated
	case code == "RevisionNotFound":
		return refusedError("the hub has no such revision of it")
	case code == "EgressLimitReached":
		return refusedError("the hub says that a limit on downloaded bytes has been reached")
	case response.Header.Get("X-Error-Message") == "Access to this resource is disabled.":
		return refusedError("the hub has disabled access to it")
	case slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, status):
		return refusedError(fmt.Sprintf("no such file or folder, and the hub does not offer it (HTTP %d); "+
			"check the name, and set HF_TOKEN if the model is private", status))
	case wait > maxWait:
		return refusedError(fmt.Sprintf("the hub is limiting requests (HTTP %d); try again in %v, or set HF_TOKEN for a higher limit", status, wait))
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status >= http.StatusInternalServerError:
		return busyError{status, wait}
	}
	return refusedError(fmt.Sprintf("the hub refused the request (HTTP %d)", response.StatusCode))
}

// The hub's RateLimit header gives the requests that remain and the seconds until more are allowed.
var exhaustedLimit = regexp.MustCompile(`;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)`)

func askedWait(response *http.Response) time.Duration {
	text := response.Header.Get("Retry-After")
	if limit := exhaustedLimit.FindStringSubmatch(response.Header.Get("RateLimit")); limit != nil {
		text = limit[1]
	}
	seconds, _ := strconv.ParseInt(text, 10, 32)
	return time.Duration(seconds) * time.Second
}

// retry repeats an attempt while its failure may pass. One that advanced is not counted.
func retry(ctx context.Context, attempt func() (advanced bool, err error)) error {
	for retries := 0; ; retries++ {
		advanced, err := attempt()
		if advanced {
			retries = 0
		}
		_, refused := errors.AsType[refusedError](err)
		_, local := errors.AsType[*fs.PathError](err)
		if err == nil || refused || local || retries == maxRetries {
			return err
		}
		busy, _ := errors.AsType[busyError](err)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(max(busy.wait, firstPause<<retries)):
		}
	}
}

func (c *client) whyWithheld() error {
	if c.rejected.Load() {
		return errRejected
	}
	return errGated
}
