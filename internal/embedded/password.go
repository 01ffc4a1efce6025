package embedded

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const passwordFile = "password"

const otherUserFix = "run the command with sudo or as the user that runs `jobd serve`, " +
	"or set JOBD_REDIS to the URL that `jobd redis-url` prints for that user"

// AccessError means that this user cannot log in to the embedded Redis.
type AccessError struct{ Problem, Fix string }

func (e *AccessError) Error() string { return e.Problem + ": " + e.Fix }

// readPassword returns the configured password or else the stored one, which is ""
// before the first start.
func readPassword(opts Options) (string, error) {
	if opts.Password != "" {
		return opts.Password, nil
	}
	path := filepath.Join(opts.Dir, passwordFile)
	text, err := readOwnFile(path)
	password := strings.TrimSpace(string(text))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case errors.Is(err, fs.ErrPermission):
		return "", &AccessError{"this user cannot read the embedded Redis's password in " + path, otherUserFix}
	case err != nil:
		return "", &AccessError{fmt.Sprintf("cannot read the embedded Redis's password (%v)", err),
			"make sure that embedded.dir is a folder of jobd's own, and that " + path + " is a plain file or absent"}
	case password == "":
		return "", &AccessError{"the embedded Redis's password file, " + path + ", is empty", "delete it, and `jobd serve` makes a new one"}
	}
	return password, nil
}

// readOwnFile follows no link, or a command under sudo could be made to read any file.
func readOwnFile(path string) ([]byte, error) {
	if err := checkNotPlanted(path); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(file)
}

// ensurePassword is like readPassword, but makes and stores a password if there is none.
func ensurePassword(opts Options) (string, error) {
	if password, err := readPassword(opts); password != "" || err != nil {
		return password, err
	}
	if err := storePassword(opts.Dir); err != nil {
		return "", &AccessError{fmt.Sprintf("cannot store a password for the embedded Redis in %s (%v)", opts.Dir, err),
			"run the command with sudo or as the user that runs `jobd serve`, or set embedded.dir to a folder that you can write to"}
	}
	return readPassword(opts)
}

// storePassword links a finished file into place, so that nobody reads half a password,
// and of two commands that race, both end up with the first one's.
func storePassword(dir string) error {
	if err := makeDir(dir); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, passwordFile+".*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(file.Name()) }()
	_, err = file.WriteString(rand.Text() + "\n")
	if err = errors.Join(err, inheritOwner(file.Name()), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Link(file.Name(), filepath.Join(dir, passwordFile)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
