package tui

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	tea "charm.land/bubbletea/v2"

	"gqtui/backend"
)

func describeSampling(s backend.Prompt) string {
	text := "greedy"
	if s.Sampling.Temperature > 0 {
		text = fmt.Sprintf("temperature %g, top-p %g, seed %d", s.Sampling.Temperature, s.Sampling.TopP, s.Sampling.Seed)
	}
	if s.Raw {
		text += ", no chat template"
	}
	if s.Thinking != "" {
		text += ", thinking " + string(s.Thinking)
	}
	if s.Image != "" {
		text += ", with " + filepath.Base(s.Image)
	}
	return text
}

func (m *model) openSampling() {
	s := m.prompt.settings
	template := "yes"
	if s.Raw {
		template = "no"
	}
	fields := []*field{
		newField("Temperature", fmt.Sprint(s.Sampling.Temperature), ""),
		newField("Top-p", fmt.Sprint(s.Sampling.TopP), ""),
		newField("Seed", fmt.Sprint(s.Sampling.Seed), ""),
		newField("Most tokens", fmt.Sprint(s.MaxTokens), ""),
		newField("Chat template", template, ""),
		newField("Thinking", string(s.Thinking), "the template's own; or on, off, low, medium, high"),
	}
	image := newPathField("Image", s.Image, "a PNG or a JPEG to show the model")
	if m.Checkpoint.HasVision() {
		fields = append([]*field{image}, fields...)
	}
	m.dialog = newForm("Sampling", "Temperature 0 is greedy. Both models draw with the same seed.", func() (tea.Cmd, error) {
		settings, err := parseSampling(fields[slices.Index(fields, image)+1:])
		if settings.Image = image.path(); err == nil && settings.Image != "" {
			err = m.Checkpoint.SightErr()
		}
		if err != nil {
			return nil, err
		}
		if m.prompt.settings = settings; m.prompt.asked && !m.prompt.typing {
			m.askAgain()
		}
		return nil, nil
	}, fields...)
}

func parseSampling(fields []*field) (s backend.Prompt, err error) {
	temperature, err := strconv.ParseFloat(fields[0].text(), 32)
	if err != nil || !(temperature >= 0 && temperature <= 100) {
		return s, errors.New("the temperature is a number from 0 to 100, such as 0.7")
	}
	topP, err := strconv.ParseFloat(fields[1].text(), 32)
	if err != nil || !(topP > 0 && topP <= 1) {
		return s, errors.New("top-p is a number above 0 and up to 1, such as 0.9")
	}
	s.Sampling.Temperature, s.Sampling.TopP = float32(temperature), float32(topP)
	if s.Sampling.Seed, err = strconv.ParseUint(fields[2].text(), 10, 64); err != nil {
		return s, errors.New("the seed is a whole number, 0 or more")
	}
	if s.MaxTokens, err = strconv.Atoi(fields[3].text()); err != nil || s.MaxTokens < 1 {
		return s, errors.New("the most tokens is a whole number, 1 or more")
	}
	template, err := fields[4].isYes()
	if s.Raw = !template; err != nil || fields[5].text() == "" {
		return s, err
	}
	if s.Raw {
		return s, errors.New("thinking is a switch of the chat template, so leave it empty or use the template")
	}
	err = s.Thinking.Set(fields[5].text())
	return s, err
}
