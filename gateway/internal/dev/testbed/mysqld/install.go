package mysqld

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

var condaPackages = map[string][]string{
	"5.7": {"mysql=5.7"},
	"8.0": {"mysql-server=8.0.33", "mysql-client=8.0.33"},
	"8.4": {"mysql-server=8.4", "mysql-client=8.4"},
	"9":   {"mysql-server=9.6", "mysql-client=9.6"},
}

// privateLibraries is the folder, under an unpacked /usr, of the shared libraries that came with it.
const privateLibraries = "sluice-lib"

func fromConda(ctx context.Context, wanted string) (installation, error) {
	version := exact(wanted)
	packages, ok := condaPackages[version]
	if !ok {
		return installation{}, errors.New("conda-forge does not have it")
	}
	micromamba, err := exec.LookPath("micromamba")
	if err != nil {
		return installation{}, err
	}
	// A conda environment cannot be moved, so it is built in place.
	err = locked(ctx, "mysql-"+version, func(dir string) error {
		if _, err := inspect(ctx, filepath.Join(dir, "bin", "mysqld")); err == nil {
			return nil
		}
		fmt.Fprintf(os.Stderr, "Installing MySQL %s from conda-forge into %s\n", version, dir)
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
		args := append([]string{"create", "-q", "-y", "-p", dir, "-c", "conda-forge"}, packages...)
		return run(exec.CommandContext(ctx, micromamba, args...))
	})
	if err != nil {
		return installation{}, err
	}
	return inCache(ctx, version)
}

// fromDebian unpacks MariaDB into the cache. It needs no privileges and changes nothing on the system.
func fromDebian(ctx context.Context, wanted string) (installation, error) {
	if wanted != Any && wanted != MariaDB {
		return installation{}, errors.New("only MariaDB comes from Debian")
	}
	dir, err := cached(ctx, MariaDB, func(dir string) error { return unpackMariaDB(ctx, dir) })
	if err != nil {
		return installation{}, err
	}
	return inspect(ctx, filepath.Join(dir, "usr", "sbin", "mariadbd"))
}

func unpackMariaDB(ctx context.Context, dir string) error {
	apt, err := exec.LookPath("apt-get")
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Unpacking Debian's MariaDB into %s\n", filepath.Dir(dir))
	work := filepath.Join(dir, "apt")
	libraries := filepath.Join(dir, "usr", privateLibraries)
	for _, folder := range []string{work + "/lists/partial", work + "/archives/partial", libraries} {
		if err := os.MkdirAll(folder, 0o755); err != nil {
			return err
		}
	}
	private := []string{"-q", "-y", "-o", "Dir::State::Lists=" + work + "/lists", "-o", "Dir::Cache=" + work, "-o", "Debug::NoLocking=1"}
	download := []string{"install", "--download-only", "--reinstall", "--no-install-recommends",
		"mariadb-server", "mariadb-server-core", "mariadb-client", "mariadb-client-core"}
	for _, action := range [][]string{{"update"}, download} {
		if err := run(exec.CommandContext(ctx, apt, slices.Concat(private, action)...)); err != nil {
			return err
		}
	}
	packages, _ := filepath.Glob(filepath.Join(work, "archives", "*.deb"))
	for _, deb := range packages {
		if err := run(exec.CommandContext(ctx, "dpkg", "-x", deb, dir)); err != nil {
			return err
		}
	}
	return errors.Join(linkLibraries(dir, libraries), os.RemoveAll(work))
}

func linkLibraries(root, into string) error {
	for _, pattern := range []string{"lib/*/*.so.*", "usr/lib/*/*.so.*"} {
		paths, _ := filepath.Glob(filepath.Join(root, pattern))
		for _, path := range paths {
			target, err := filepath.Rel(into, path)
			if err != nil {
				return err
			}
			if err := os.Symlink(target, filepath.Join(into, filepath.Base(path))); err != nil && !errors.Is(err, os.ErrExist) {
				return err
			}
		}
	}
	return nil
}
