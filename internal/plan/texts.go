package plan

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"gqtui/internal/dataset"
	"gqtui/internal/picture"
)

// maxTextsBytes bounds the files of one calibration together, as all are held in memory.
const maxTextsBytes = 4 * dataset.MaxBytes

// Texts are the files to calibrate on, and any folders of images.
type Texts []File

// ReadTexts reads calibration sets of any format.
func ReadTexts(paths []string) (Texts, error) { return Texts{}.Named(paths).Read() }

// readImages knows a folder by its images alone.
func readImages(dir string) (File, error) {
	paths, err := picture.List(dir)
	var hashes []byte
	for i := 0; i < len(paths) && err == nil; i++ {
		var image picture.File
		image, err = picture.Open(paths[i])
		hashes = fmt.Appendf(hashes, "%x\n", sha256.Sum256(image.Data))
	}
	file := newFile(dir, string(hashes))
	file.set = &dataset.Set{Path: dir, Images: paths}
	return file, err
}

func (f File) holdsImages() bool {
	if f.set != nil {
		return f.set.Images != nil
	}
	info, err := os.Stat(f.Path)
	return err == nil && info.IsDir()
}

// HaveImages reports whether any is a folder of images.
func (t Texts) HaveImages() bool { return slices.ContainsFunc(t, File.holdsImages) }

// HaveText reports whether any is not.
func (t Texts) HaveText() bool {
	return slices.ContainsFunc(t, func(f File) bool { return !f.holdsImages() })
}

func readSet(path string) (File, error) {
	if (File{Path: path}).holdsImages() {
		return readImages(path)
	}
	content, err := readFile(path, "a calibration file", dataset.MaxBytes)
	if _, ok := errors.AsType[tooLongError](err); ok {
		err = fmt.Errorf("%w; %s", err, dataset.Smaller)
	}
	if err != nil {
		return File{}, err
	}
	var file File
	parse := dataset.FromText
	if dataset.IsParquet(path, content) {
		file, parse = newFile(path, content), dataset.FromParquet
	} else if file, err = decodeText(path, content); err != nil {
		return File{}, err
	}
	set, err := parse(path, file.content)
	file.set = &set
	return file, err
}

// Named returns the files of these paths. Those that are new have not been read.
func (t Texts) Named(paths []string) (named Texts) {
	for _, path := range paths {
		file := File{Path: path}
		if at := slices.Index(t.Paths(), path); at >= 0 {
			file = t[at]
		}
		named = append(named, file)
	}
	return named
}

// Paths lists where the files lie.
func (t Texts) Paths() (paths []string) {
	for _, file := range t {
		paths = append(paths, file.Path)
	}
	return paths
}

// Key is equal for files that give the same corpus. A file's name counts only for its format.
func (t Texts) Key() string {
	var keys []string
	for _, file := range t {
		keys = append(keys, file.key())
	}
	return strings.Join(keys, " ")
}

func (f File) key() string {
	if format := dataset.FormatOf(f.Path); format != dataset.Text {
		return f.SHA256 + "." + string(format)
	}
	return f.SHA256
}

// AreRead reports whether Sets would open no file.
func (t Texts) AreRead() bool {
	return !slices.ContainsFunc(t, func(f File) bool { return f.set == nil })
}

// Sets returns what the files hold. One that is given twice counts once.
func (t Texts) Sets() (sets []dataset.Set, err error) {
	if t, err = t.Reread(); err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, file := range t {
		if !seen[file.key()] {
			seen[file.key()], sets = true, append(sets, *file.set)
		}
	}
	return sets, nil
}

// Read reads the files that have no hash yet.
func (t Texts) Read() (Texts, error) {
	return t.each(func(f File) (File, error) {
		if f.SHA256 != "" {
			return f, nil
		}
		return readSet(f.Path)
	})
}

// Reread returns the files with their content, if that still has the hashes recorded.
func (t Texts) Reread() (Texts, error) {
	return t.each(func(f File) (File, error) { return f.Reread(readSet) })
}

func (t Texts) identified() (Texts, error) {
	return t.each(func(f File) (File, error) { return f.identified(readSet) })
}

func (t Texts) each(read func(File) (File, error)) (files Texts, err error) {
	total := 0
	for _, file := range t {
		if file, err = read(file); err != nil {
			return nil, err
		}
		if file.set != nil {
			total += file.set.Size()
		}
		if total > maxTextsBytes {
			return nil, fmt.Errorf("with %s the calibration files hold more than %d MiB in all; give fewer", file.Path, maxTextsBytes>>20)
		}
		files = append(files, file)
	}
	return files, nil
}
