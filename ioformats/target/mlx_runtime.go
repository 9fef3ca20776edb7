package target

import (
	"gqtui/internal/shell"
	"gqtui/internal/simd"
	"gqtui/ioformats/checkpoint"
)

func (mlxRules) commands(e Contents, _ []string) (commands []Command) {
	if e.isOneFile() {
		return nil
	}
	if e.Checkpoint.Config.RunsInMLXLM() {
		commands = append(commands, Command{"mlx-lm", shell.Line("mlx_lm.generate", "--model", e.Path, "--prompt", "Hello")})
	}
	if e.Checkpoint.HasVision() && !e.NoVision {
		commands = append(commands, Command{"mlx-vlm", shell.Line("mlx_vlm.generate", "--model", e.Path, "--image", anyImage, "--prompt", describeIt)})
	}
	return commands
}

func (mlxRules) notes(e Contents) []string {
	c := e.Checkpoint
	if c.Config == nil {
		return nil
	}
	return windowNotes(c.Config, "mlx-lm", c.Config.WindowsInMLX())
}

// cacheBytes counts values of the model's float type, which mlx-lm computes in.
func (mlxRules) cacheBytes(c *checkpoint.Checkpoint, context int) int64 {
	return stateBytes(c.Config, c.FloatType.Bytes(1, 1), func(window int) int {
		if window > 0 && c.Config.WindowsInMLX() {
			return min(simd.RoundUp(context, cachePage), window)
		}
		return simd.RoundUp(context, cachePage)
	})
}
