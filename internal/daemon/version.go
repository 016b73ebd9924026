package daemon

import (
	"cmp"
	"runtime/debug"
)

// version is set by scripts/release.
var version string

// buildVersion is what --version shows: the release's, or else what Go knows of the checkout.
func buildVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(version, build.Main.Version)
	}
	return version
}
