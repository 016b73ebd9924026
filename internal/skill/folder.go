package skill

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Limits on an agent's folder.
const (
	MaxFileBytes   = 8 << 20
	MaxFolderBytes = 64 << 20
	MaxFiles       = 50_000
)

// Folder is the files of an agent: agent.yaml, and everything under skills/ and scripts/. It is what gets published.
type Folder struct {
	Name string `json:"name"`
	// Files is keyed by slash-separated path.
	Files map[string]File `json:"files"`

	size int64
}

// File is one file of a Folder.
type File struct {
	Data       []byte `json:"data"`
	Executable bool   `json:"executable,omitempty"`
}

// Digest names the folder by its content.
func (f *Folder) Digest() string { return fingerprint(f) }

// ReadDir reads an agent's folder from disk. An entry of skills/ may be a link to a shared skill. Any other link must
// stay inside its skill, so that a borrowed skill cannot publish this machine's files.
func ReadDir(dir string) (*Folder, error) {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	return read(filepath.Base(absolute), os.DirFS(dir), func(sub string, visit func(fs.FS) error) error {
		root, err := os.OpenRoot(filepath.Join(dir, sub))
		if err != nil {
			return err
		}
		return errors.Join(visit(root.FS()), root.Close())
	})
}

// ReadFS reads an agent's folder from a file system.
func ReadFS(name string, files fs.FS) (*Folder, error) {
	return read(name, files, func(sub string, visit func(fs.FS) error) error {
		tree, err := fs.Sub(files, sub)
		if err != nil {
			return err
		}
		return visit(tree)
	})
}

func read(name string, files fs.FS, confine func(sub string, visit func(fs.FS) error) error) (*Folder, error) {
	folder := &Folder{Name: name, Files: map[string]File{}}
	top, err := fs.ReadDir(files, ".")
	if err != nil {
		return nil, fmt.Errorf("read the agent's folder %s: %w", name, errors.Unwrap(err))
	}
	var trees []string
	for _, entry := range top {
		switch strings.ToLower(entry.Name()) {
		case "agent.yaml", "agent.yml":
			err = folder.add(files, entry.Name(), entry.Name())
		case "scripts":
			trees = append(trees, entry.Name())
		case "skills":
			var skills []string
			skills, err = subfolders(files, entry.Name())
			trees = append(trees, skills...)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, tree := range trees {
		if err := confine(tree, func(sub fs.FS) error { return folder.addTree(sub, tree) }); err != nil {
			return nil, err
		}
	}
	return folder, nil
}

func subfolders(files fs.FS, dir string) (found []string, err error) {
	entries, err := fs.ReadDir(files, dir)
	for _, entry := range entries {
		if Ignored(entry.Name()) {
			continue
		}
		info, err := fs.Stat(files, path.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		if info.IsDir() {
			found = append(found, path.Join(dir, entry.Name()))
		}
	}
	return found, err
}

// Ignored reports whether a file or folder of this name is left out. Hidden files are where keys are kept.
func Ignored(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") ||
		name == "node_modules" || name == "__pycache__" || name == "__MACOSX"
}

func (f *Folder) addTree(files fs.FS, prefix string) error {
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", prefix, err)
		case name != "." && Ignored(entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case entry.IsDir() || Ignored(entry.Name()):
			return nil
		}
		return f.add(files, name, path.Join(prefix, name))
	})
}

func (f *Folder) add(files fs.FS, name, as string) error {
	info, err := fs.Stat(files, name)
	if err != nil {
		return fmt.Errorf("%s: %w", as, errors.Unwrap(err))
	}
	switch f.size += info.Size(); {
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file", as)
	case info.Size() > MaxFileBytes:
		return fmt.Errorf("%s has %d bytes, and the limit for one file is %d", as, info.Size(), MaxFileBytes)
	case f.size > MaxFolderBytes || len(f.Files) >= MaxFiles:
		return fmt.Errorf("the agent's folder is over the limit of %d MiB or %d files", MaxFolderBytes>>20, MaxFiles)
	}
	data, err := fs.ReadFile(files, name)
	f.Files[as] = File{Data: data, Executable: info.Mode()&0o100 != 0}
	return err
}
