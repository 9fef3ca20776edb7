// Package config reads the user's settings for the explorer.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Config is the settings. The zero value has the defaults, but for the mouse.
type Config struct {
	Theme string `toml:"theme"`
	ASCII bool   `toml:"ascii"`
	Mouse bool   `toml:"mouse"`
	// Colors replace the theme's, by role.
	Colors map[string]string `toml:"colors"`
	// Keys replace an action's, by its name.
	Keys map[string]any `toml:"keys"`
}

// The themes. Auto follows the terminal's background.
const (
	Auto  = "auto"
	Dark  = "dark"
	Light = "light"
	Basic = "basic"
)

// Path returns where the file is looked for, or "" if the user has no home.
func Path() string {
	folder := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(folder) {
		home, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		folder = filepath.Join(home, ".config")
	}
	return filepath.Join(folder, "gqtui", "config.toml")
}

// Load reads the file, which need not exist.
func Load() (Config, error) {
	c := Config{Theme: Auto, Mouse: true, ASCII: localeLacksUnicode()}
	data, err := os.ReadFile(Path())
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	}
	if err != nil {
		return c, err
	}
	return c, Fault(c.parse(data))
}

// Fault lays an error, if there is one, at the file.
func Fault(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", Path(), err)
}

func (c *Config) parse(data []byte) error {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return err
	}
	err = toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(c)
	if fault, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := fault.Position()
		if _, unknown := errors.AsType[*toml.StrictMissingError](err); unknown {
			return fmt.Errorf("line %d: unknown setting %q: there are theme, ascii, mouse, [colors] and [keys]", line, strings.Join(fault.Key(), "."))
		}
		return fmt.Errorf("line %d: %s", line, strings.TrimPrefix(fault.Error(), "toml: "))
	}
	if c.Theme = strings.ToLower(c.Theme); err == nil && !slices.Contains([]string{Auto, Dark, Light, Basic}, c.Theme) {
		return fmt.Errorf("the theme is auto, dark, light or basic, not %q", c.Theme)
	}
	return err
}

// KeysOf returns the keys that are given to an action.
func (c Config) KeysOf(action string) ([]string, error) {
	list, isList := c.Keys[action].([]any)
	if !isList {
		list = []any{c.Keys[action]}
	}
	keys := make([]string, len(list))
	for i, key := range list {
		if keys[i], _ = key.(string); keys[i] == "" {
			return nil, fmt.Errorf(`%s takes a key in quotes, or a list such as ["x", "ctrl+x"]`, action)
		}
	}
	return keys, nil
}

// localeLacksUnicode believes only a locale that names another character set.
// Over SSH none is often set, or C, whatever the terminal can do.
func localeLacksUnicode() bool {
	_, charset, named := strings.Cut(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")), ".")
	return named && !strings.HasPrefix(strings.ToLower(charset), "utf")
}
