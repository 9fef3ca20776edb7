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

var thinkingModes = []string{"default", "off", "on", "low", "medium", "high"}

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
	if s.Against != nil {
		text += ", by their file"
	}
	if s.System != "" {
		text += ", with a system message"
	}
	if s.Image != "" {
		text += ", with " + filepath.Base(s.Image)
	}
	return text
}

func (m *model) openSampling() {
	s := m.prompt.settings
	fields := []*field{
		newField("Temperature", fmt.Sprint(s.Sampling.Temperature), ""),
		newField("Top-p", fmt.Sprint(s.Sampling.TopP), ""),
		newField("Seed", fmt.Sprint(s.Sampling.Seed), ""),
		newField("Most tokens", fmt.Sprint(s.MaxTokens), ""),
		newSwitchField("Chat template", !s.Raw, ""),
		newPickedField("Thinking", thinkingModes, max(slices.Index(thinkingModes, string(s.Thinking)), 0), ""),
		newLinesField("System", s.System, "a message that comes before the prompt"),
	}
	image := newPathField("Image", s.Image, "a PNG or a JPEG to show the model")
	if m.Checkpoint.HasVision() {
		fields = append([]*field{image}, fields...)
	}
	speaker := newPickedField("Answer by", []string{"the plan", "their file"}, map[bool]int{true: 1}[s.Against != nil], "")
	if m.rival != nil {
		fields = append(fields, speaker)
	}
	m.dialog = newForm("Sampling", "Temperature 0 is greedy. Both models draw with the same seed.", func() (tea.Cmd, error) {
		settings, err := parseSampling(fields[slices.Index(fields, image)+1:])
		if settings.Image = image.path(); err == nil && settings.Image != "" {
			err = m.Checkpoint.SightErr()
		}
		if err != nil {
			return nil, err
		}
		if speaker.picked() == 1 {
			settings.Against = m.rival.Checkpoint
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
	if s.Raw, s.System = !fields[4].isYes(), fields[6].text(); s.Raw && (fields[5].picked() > 0 || s.System != "") {
		return s, errors.New("thinking and the system message go into the chat template, so leave them out or use the template")
	}
	if fields[5].picked() > 0 {
		err = s.Thinking.Set(fields[5].text())
	}
	return s, err
}
