//go:build !cgo || !unix

package mlx

import (
	"fmt"

	"gqtui/backend"
)

// A Device cannot be opened in this build.
type Device struct{ backend.Device }

// Find says how to get a build that can use MLX.
func Find() (Library, error) {
	return Library{}, fmt.Errorf("%w: this gqtui was built without cgo; install a C compiler and build it with CGO_ENABLED=1, then %s",
		ErrNotFound, installAdvice())
}

// Open fails, as Find does.
func (Library) Open() (*Device, error) {
	_, err := Find()
	return nil, err
}
