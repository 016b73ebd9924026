package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
)

// progress is a bar in a terminal, and elsewhere a line every few seconds.
type progress struct {
	out  io.Writer
	bar  *progressbar.ProgressBar
	told time.Time
}

func (p *progress) show(read, total int) {
	if !isTerminal(p.out) {
		if time.Since(p.told) > 2*time.Second {
			fmt.Fprintf(p.out, "read %d of %d records\n", read, total)
			p.told = time.Now()
		}
		return
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(p.out), progressbar.OptionSetDescription("replaying"),
			progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
	_ = p.bar.Set(min(read, p.bar.GetMax())) // a bar that cannot be drawn is no reason to stop
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear() // as above
	}
}
