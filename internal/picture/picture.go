// Package picture reads images, within limits.
package picture

import (
	"bytes"
	"cmp"
	"fmt"
	"image"
	"image/draw"
	_ "image/jpeg" // for image.Decode
	_ "image/png"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bep/imagemeta"
)

// The limits on an image, which let through what any phone takes by default, and on a folder of them.
const (
	MaxBytes  = 64 << 20
	MaxPixels = 64 << 20
	MaxImages = 10_000
)

// A File is an image's bytes, whose header has been checked.
type File struct {
	Path   string
	Data   []byte
	format string
}

// Open reads a PNG or a JPEG, and refuses one that is too large before it is decoded.
func Open(path string) (File, error) {
	file, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if err != nil {
		return File{}, err
	}
	header, format, err := image.DecodeConfig(bytes.NewReader(data))
	switch {
	case len(data) > MaxBytes:
		err = fmt.Errorf("%s: an image is at most %d MiB; scale it down", path, MaxBytes>>20)
	case err != nil || min(header.Width, header.Height) < 1:
		err = fmt.Errorf("%s is not a PNG or a JPEG image; save it as one", path)
	case int64(header.Width)*int64(header.Height) > MaxPixels:
		err = fmt.Errorf("%s has %d by %d pixels, over the limit of %d in all; scale it down", path, header.Width, header.Height, MaxPixels)
	}
	return File{path, data, format}, err
}

// List returns the paths of a folder's PNG and JPEG files, in order.
func List(dir string) (paths []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := entry.Name()
		if slices.Contains([]string{".png", ".jpg", ".jpeg"}, strings.ToLower(filepath.Ext(name))) && !strings.HasPrefix(name, ".") && !entry.IsDir() {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	if len(paths) == 0 || len(paths) > MaxImages {
		return nil, fmt.Errorf("%s holds %d PNG and JPEG files; give a folder with 1 to %d", dir, len(paths), MaxImages)
	}
	return paths, nil
}

// Decode returns the image as a viewer shows it: upright, and on white where it is transparent.
func (f File) Decode() (*image.RGBA, error) {
	stored, _, err := image.Decode(bytes.NewReader(f.Data))
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); get it again", f.Path, err)
	}
	flat := image.NewRGBA(image.Rectangle{Max: stored.Bounds().Size()})
	draw.Draw(flat, flat.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(flat, flat.Rect, stored, stored.Bounds().Min, draw.Over)
	return upright(flat, f.orientation()), nil
}

// orientation is Exif's, from 1 to 8. Metadata that cannot be read says nothing.
func (f File) orientation() int {
	var found uint16
	_, _ = imagemeta.Decode(imagemeta.Options{
		R: bytes.NewReader(f.Data), ImageFormat: map[string]imagemeta.ImageFormat{"jpeg": imagemeta.JPEG, "png": imagemeta.PNG}[f.format], Sources: imagemeta.EXIF,
		HandleTag: func(tag imagemeta.TagInfo) error {
			if value, ok := tag.Value.(uint16); ok && tag.Tag == "Orientation" && value <= 8 {
				found = cmp.Or(found, value)
			}
			return nil
		},
	})
	return max(int(found), 1)
}

func upright(src *image.RGBA, orientation int) *image.RGBA {
	if orientation == 1 {
		return src
	}
	width, height := src.Rect.Dx(), src.Rect.Dy()
	if orientation > 4 {
		width, height = height, width
	}
	dst := image.NewRGBA(image.Rect(0, 0, width, height))
	for y := range height {
		for x := range width {
			col, row := x, y
			if orientation > 4 {
				col, row = y, x
			}
			if slices.Contains([]int{2, 3, 7, 8}, orientation) {
				col = src.Rect.Dx() - 1 - col
			}
			if slices.Contains([]int{3, 4, 6, 7}, orientation) {
				row = src.Rect.Dy() - 1 - row
			}
			dst.SetRGBA(x, y, src.RGBAAt(col, row))
		}
	}
	return dst
}
