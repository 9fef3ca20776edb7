package ioformats

import (
	"errors"
	"slices"

	"gqtui/ioformats/export"
	"gqtui/ioformats/target"
)

// An Export is the files to be written for a checkpoint.
type Export struct {
	target.Contents
	Inputs []string // other files than the model's that it must not replace
	Force  bool     // replace a file, or an earlier export of ours
}

func (e Export) place() (*export.Layout, export.Destination, error) {
	if e.Path == "" {
		return nil, export.Destination{}, errors.New("the export needs a path")
	}
	l, err := e.LayOut()
	return l, export.Destination{Path: e.Path, Force: e.Force, Inputs: slices.Concat(e.Inputs, e.Checkpoint.Sources.Paths())}, err
}

// Check finds what would keep the export from its path, space apart, ahead of long work.
func (e Export) Check() error {
	l, d, err := e.place()
	if err != nil {
		return err
	}
	return export.Check(l, d)
}

// Create checks the destination and its free space, and starts the files.
func (e Export) Create() (*export.Writer, error) {
	l, d, err := e.place()
	if err != nil {
		return nil, err
	}
	return export.Create(e.Checkpoint, l, d)
}
