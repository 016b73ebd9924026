//go:build linux || darwin

package engine

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fakeNPM puts an npm on the PATH that runs script, in which $GOOD is the tarball that the build pins and $OUT is where
// npm would put it.
func fakeNPM(t *testing.T, script string) build {
	t.Helper()
	var tarball bytes.Buffer
	zipped := gzip.NewWriter(&tarball)
	archive := tar.NewWriter(zipped)
	require.NoError(t, archive.WriteHeader(&tar.Header{Name: "package/" + libraryName, Size: 6}))
	_, err := io.WriteString(archive, "engine")
	require.NoError(t, err)
	require.NoError(t, archive.Close())
	require.NoError(t, zipped.Close())

	bin := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(bin, "good"), tarball.Bytes(), 0o600))
	script = fmt.Sprintf("#!/bin/sh\nGOOD='%s/good' OUT=chdb-test-%s.tgz\n%s\n", bin, version, script)
	require.NoError(t, os.WriteFile(filepath.Join(bin, "npm"), []byte(script), 0o700))
	t.Setenv("PATH", bin+":/usr/bin:/bin")
	sum := sha512.Sum512(tarball.Bytes())
	return build{name: "test", integrity: "sha512-" + base64.StdEncoding.EncodeToString(sum[:])}
}

func assertOnlyLock(t *testing.T, dir string) {
	t.Helper()
	left, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	assert.Equal(t, []string{filepath.Join(dir, "lock")}, left)
}

func TestInstallFetchesOnce(t *testing.T) {
	b, dir := fakeNPM(t, `echo run >> ../runs; cp "$GOOD" $OUT`), t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "partial", "left by a killed fetch"), 0o700))
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			path, err := b.install(t.Context(), dir, io.Discard)
			assert.NoError(t, err)
			content, _ := os.ReadFile(path)
			assert.Equal(t, "engine", string(content))
		})
	}
	all.Wait()
	runs, _ := os.ReadFile(filepath.Join(dir, "runs"))
	assert.Equal(t, "run\n", string(runs))
	assert.NoDirExists(t, filepath.Join(dir, "partial"))
}

func TestFailedFetchLeavesNothing(t *testing.T) {
	for script, want := range map[string]string{
		`echo other > $OUT`:                           "pinned checksum",
		`echo "npm error code ENOTFOUND" >&2; exit 1`: "code ENOTFOUND",
	} {
		dir := t.TempDir()
		_, err := fakeNPM(t, script).install(t.Context(), dir, io.Discard)
		assert.ErrorContains(t, err, want)
		assertOnlyLock(t, dir)
	}
}

func TestInterruptedFetchLeavesNothing(t *testing.T) {
	dir, begun := t.TempDir(), filepath.Join(t.TempDir(), "begun")
	require.NoError(t, syscall.Mkfifo(begun, 0o600))
	b := fakeNPM(t, fmt.Sprintf(`echo half > $OUT; echo > '%s'; exec sleep 600`, begun))
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = os.ReadFile(begun)
		cancel()
	}()
	_, err := b.install(ctx, dir, io.Discard)
	assert.ErrorIs(t, err, context.Canceled)
	assertOnlyLock(t, dir)
}

func TestLibrarySaysHowToGetIt(t *testing.T) {
	empty := t.TempDir()
	for _, name := range []string{"PATH", "HOME", "XDG_CACHE_HOME"} {
		t.Setenv(name, empty)
	}
	for path, why := range map[string]string{"": "is not installed", empty: "the library is not there"} {
		t.Setenv("CHDB_LIB_PATH", path)
		_, err := Library(t.Context(), io.Discard)
		for _, want := range []string{why, "npm", "CHDB_LIB_PATH", "SKILLBUS_CLICKHOUSE_DSN"} {
			assert.ErrorContains(t, err, want)
		}
	}

	own := filepath.Join(empty, libraryName)
	require.NoError(t, os.WriteFile(own, nil, 0o600))
	for _, given := range []string{own, empty} {
		t.Setenv("CHDB_LIB_PATH", given)
		path, err := Library(t.Context(), io.Discard)
		require.NoError(t, err)
		assert.Equal(t, own, path)
	}
}
