package cli

import (
	"errors"

	"gqtui/backend"
	"gqtui/backend/cpu"
	"gqtui/backend/mlx"
)

// The values of --backend.
const (
	autoBackend = "auto"
	cpuBackend  = "cpu"
	mlxBackend  = "mlx"
)

var backends = []string{autoBackend, cpuBackend, mlxBackend}

// openDevice opens the device that --backend names. Auto takes MLX only for its GPU.
func (a *app) openDevice() (backend.Device, error) {
	if a.backend == cpuBackend {
		return cpu.New(a.threads), nil
	}
	library, err := mlx.Find()
	if err == nil && (library.GPU || a.backend == mlxBackend) {
		var device *mlx.Device
		if device, err = library.Open(); err == nil {
			return device, nil
		}
	}
	if a.backend == mlxBackend {
		return nil, err
	}
	if err != nil && !errors.Is(err, mlx.ErrNotFound) {
		a.log.note("Using the CPU: %v", err)
	}
	return cpu.New(a.threads), nil
}
