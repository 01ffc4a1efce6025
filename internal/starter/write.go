package starter

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// File is a file, a folder or a symbolic link to make.
type File struct {
	Path     string
	Text     string
	LinkTo   string
	Folder   bool
	Optional bool // skipped if something is in its place
	InPlace  bool // its folder has to exist
}

// ExistsError names what is in the way of a file.
type ExistsError struct{ Path string }

func (e *ExistsError) Error() string { return e.Path + " already exists and was left alone" }

// Write makes all the files with their folders, or else none. It changes nothing that exists.
func Write(files []File) error {
	var w writer
	for _, file := range files {
		err := w.create(file)
		if errors.Is(err, fs.ErrExist) {
			if file.Optional {
				continue
			}
			err = &ExistsError{file.Path}
		}
		if err != nil {
			// Half a project would block the next try.
			for _, path := range slices.Backward(w.made) {
				_ = os.Remove(path)
			}
			return err
		}
	}
	return nil
}

// writer remembers what it has made.
type writer struct{ made []string }

func (w *writer) create(file File) (err error) {
	if parent := filepath.Dir(file.Path); !file.InPlace && parent != file.Path {
		if _, err := os.Lstat(parent); errors.Is(err, fs.ErrNotExist) {
			if err := w.create(File{Path: parent, Folder: true}); err != nil {
				return err
			}
		}
	}
	var f *os.File
	switch {
	case file.Folder:
		err = os.Mkdir(file.Path, 0o755)
	case file.LinkTo != "":
		err = os.Symlink(file.LinkTo, file.Path)
	default:
		f, err = os.OpenFile(file.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	}
	if err != nil {
		return err
	}
	w.made = append(w.made, file.Path)
	if f == nil {
		return nil
	}
	_, err = f.WriteString(file.Text)
	return errors.Join(err, f.Close())
}
