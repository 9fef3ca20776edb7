package cli

import (
	"gqtui/backend"
	"gqtui/backend/cpu"
)

var backendNames = []string{"auto", "cpu"}

func (a *app) openDevice() (backend.Device, error) { return cpu.New(a.threads), nil }
