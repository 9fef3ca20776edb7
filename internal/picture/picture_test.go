package picture

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func saved(t *testing.T, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func decoded(path string) (*image.RGBA, error) {
	f, err := Open(path)
	if err != nil {
		return nil, err
	}
	return f.Decode()
}

func transparentPNG() []byte {
	var data bytes.Buffer
	_ = png.Encode(&data, image.NewNRGBA(image.Rect(0, 0, 3, 2)))
	return data.Bytes()
}

func TestWhatIsTransparentIsWhite(t *testing.T) {
	got, err := decoded(saved(t, "misnamed.jpg", transparentPNG()))
	if err != nil || got.RGBAAt(2, 1) != (color.RGBA{255, 255, 255, 255}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAPhotographIsTurnedUpright(t *testing.T) {
	stored := image.NewGray(image.Rect(0, 0, 32, 16))
	for i := range 64 {
		stored.SetGray(i%8, i/8, color.Gray{Y: 255})
	}
	var data bytes.Buffer
	_ = jpeg.Encode(&data, stored, nil)
	for orientation, bright := range map[byte]image.Point{1: {0, 0}, 2: {31, 0}, 3: {31, 15}, 4: {0, 15}, 5: {0, 0}, 6: {15, 0}, 7: {15, 31}, 8: {0, 31}} {
		exif := "\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00" + string(orientation) + "\x00\x00\x00\x00\x00\x00"
		got, err := decoded(saved(t, "a.jpg", slices.Concat(data.Bytes()[:2], []byte(exif), data.Bytes()[2:])))
		if err != nil || got.RGBAAt(bright.X, bright.Y).R < 200 || (got.Rect.Dx() == 16) != (orientation > 4) {
			t.Errorf("orientation %d does not put the corner at %v: %v", orientation, bright, err)
		}
	}
}

func TestBadImagesAreNamed(t *testing.T) {
	whole, huge := transparentPNG(), transparentPNG()
	binary.BigEndian.PutUint64(huge[16:], 50000<<32|50000)
	binary.BigEndian.PutUint32(huge[29:], crc32.ChecksumIEEE(huge[12:29]))
	for want, data := range map[string][]byte{"not a PNG or a JPEG": []byte("GIF89a"), "50000 by 50000": huge, "damaged": whole[:len(whole)-20]} {
		if _, err := decoded(saved(t, "bad.png", data)); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "bad.png") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFolderListsOnlyImages(t *testing.T) {
	dir := filepath.Dir(saved(t, "notes.txt", nil))
	if _, err := List(dir); err == nil {
		t.Error("a folder with no image was taken")
	}
	for _, name := range []string{"B.JPG", "._B.JPG", "a.png"} {
		_ = os.WriteFile(filepath.Join(dir, name), nil, 0o600)
	}
	if paths, err := List(dir); !slices.Equal(paths, []string{filepath.Join(dir, "B.JPG"), filepath.Join(dir, "a.png")}) {
		t.Errorf("got %v, %v", paths, err)
	}
}
