// Package importer turns the configuration of Canal and of its adapters, and the place where its clients stopped, into Sluice's.
package importer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-cdc/sluice/conf"
)

const (
	globalFile      = "canal.properties"
	instanceFile    = "instance.properties"
	maxDestinations = 10000
)

// Options says what to import and how.
type Options struct {
	// Dirs has the folder of a Canal server, those of adapters, or both.
	Dirs   []string
	OutDir string
	// TimeZone is the zone that Canal ran in. If it is empty, the importer makes a guess and reports it.
	TimeZone string
	// Force permits overwriting files.
	Force bool
	// NoCursor starts from the configured position and not where the clients stopped.
	NoCursor bool
	// TakeOver lets the sinks overwrite and delete the rows that their targets hold.
	TakeOver bool
	// Offline does not ask the sources whether they can resume.
	Offline bool
	// JSON prints the report as one JSON object.
	JSON bool
	// CheckInstance refuses an instance that the gateway could not run.
	CheckInstance func(*conf.Instance) error
}

// importer holds what all destinations share.
type importer struct {
	Options
	global *scope
	report *report
	zone   string
	// confDir is empty if only adapters are imported.
	confDir string
	// applications has each adapter's application.yml.
	applications []*file
}

// Run writes sluice.yaml and the instance files, and prints what became of every key.
func Run(ctx context.Context, options Options, out io.Writer) error {
	im := &importer{Options: options, report: &report{Config: filepath.Join(options.OutDir, gatewayFile), Variables: []string{}, replaces: "the adapter"}}
	im.global = &scope{report: im.report}
	global, err := im.findFolders()
	if err != nil {
		return err
	}
	documents := map[string]block{gatewayFile: {}}
	if global != nil {
		if documents, err = im.translate(global); err != nil {
			return err
		}
	}
	if err := im.importAdapters(documents); err != nil {
		return err
	}
	if err := im.write(documents); err != nil {
		return err
	}
	err = im.verify(ctx)
	im.report.summarise()
	if options.JSON {
		return errors.Join(json.NewEncoder(out).Encode(im.report), err)
	}
	return errors.Join(im.report.print(out), err)
}

func instancePath(name string) string { return filepath.Join("instances", name+".yaml") }

// translate returns the documents for a Canal server, by their path in the output folder.
func (im *importer) translate(global *file) (documents map[string]block, err error) {
	if im.confDir, err = filepath.Abs(filepath.Dir(global.path)); err != nil {
		return nil, err
	}
	im.global.files, im.global.fixed = []*file{global}, map[string]string{"canal.conf.dir": im.confDir}
	if im.zone, err = im.timeZone(); err != nil {
		return nil, err
	}
	im.report.files, im.report.mode, im.report.replaces = []*file{global}, im.mode(), "Canal"
	documents = map[string]block{gatewayFile: im.gateway()}
	names := im.destinations()
	if im.global.err != nil {
		return nil, im.global.err
	}
	for _, name := range names {
		own, err := loadFile(filepath.Join(im.confDir, name, instanceFile))
		if errors.Is(err, fs.ErrNotExist) {
			im.global.warn("%s is not imported: it has no %s. If canal-admin holds it, save it from there first", name, instanceFile)
			continue
		} else if err != nil {
			return nil, err
		}
		im.report.files = append(im.report.files, own)
		s := &scope{files: []*file{own, im.global.files[0]}, report: im.report, name: name, fixed: maps.Clone(im.global.fixed)}
		s.fixed["canal.instance.destination"] = name
		if documents[instancePath(name)] = im.instance(s); s.err != nil {
			return nil, s.err
		}
	}
	if len(documents) == 1 {
		return nil, fmt.Errorf("%s has no destination with an %s; if canal-admin holds them, save them from there first", im.confDir, instanceFile)
	}
	return documents, nil
}

var nameRange = regexp.MustCompile(`^(.*)\{(\d+)-(\d+)\}(.*)$`)

// destinations lists the names that Canal would run: those it is given, and those it finds by scanning.
func (im *importer) destinations() []string {
	const setting, exprKey = "the files in instances/", "canal.destinations.expr"
	names := list(cmp.Or(im.global.text(exprKey, setting), im.global.text("canal.destinations", setting)))
	if parts := nameRange.FindStringSubmatch(strings.Join(names, ",")); parts != nil {
		first, firstErr := strconv.Atoi(parts[2])
		last, lastErr := strconv.Atoi(parts[3])
		if names = nil; firstErr != nil || lastErr != nil || last-first >= maxDestinations {
			im.global.fail(exprKey, fmt.Errorf("a range may name at most %d destinations", maxDestinations))
			return nil
		}
		for step := range max(last-first+1, 0) {
			names = append(names, parts[1]+strconv.Itoa(first+step)+parts[4])
		}
	}
	scan := im.global.flag("canal.auto.scan", setting+", which Sluice always watches", true)
	folders, err := os.ReadDir(im.confDir)
	if err != nil {
		im.global.fail("canal.conf.dir", err)
	}
	for _, folder := range folders {
		if _, err := os.Stat(filepath.Join(im.confDir, folder.Name(), instanceFile)); err != nil || slices.Contains(names, folder.Name()) {
			continue
		}
		if scan {
			names = append(names, folder.Name())
		} else {
			im.global.warn("%s is not imported: canal.destinations does not name it, and canal.auto.scan is off", folder.Name())
		}
	}
	for _, name := range names {
		if !instanceName.MatchString(name) {
			im.global.fail("canal.destinations", fmt.Errorf("%.80q cannot name an instance: rename it to up to 64 letters, digits, - and _", name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

var instanceName = regexp.MustCompile(`^[A-Za-z0-9][\w-]{0,63}$`)
