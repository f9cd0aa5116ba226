// Command faulty is a plugin that does to each row what its `do` column says.
package main

import (
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/sdk/abi"
	"github.com/sluice-cdc/sluice/sdk/plugin"
)

func main() {}

var (
	hoard [][]byte
	binds int
)

func init() {
	plugin.Register("faulty", func(struct{}) (*plugin.Plugin, error) {
		return &plugin.Plugin{Bind: func(t *plugin.Table) error {
			if binds++; t.Name.Table == "fickle" {
				t.Add(abi.Column{Name: "n", Type: "int", Kind: abi.Int}, plugin.Int(int64(binds)))
			}
			do := t.Column("do")
			if do == nil {
				return nil
			}
			doc, ratio := t.Column("doc"), t.Column("ratio")
			t.OnChange(func(c *plugin.Change) error {
				verb, argument, _ := strings.Cut(c.After.Get(do).String(), " ")
				switch verb {
				case "utf8":
					c.After.Set(do, plugin.Text("\xff"))
				case "null":
					c.After.Set(do, plugin.Null())
				case "json":
					c.After.Set(doc, plugin.Text("{"))
				case "nan":
					c.After.Set(ratio, plugin.Double(math.NaN()))
				}
				return act(c, verb, argument)
			})
			return nil
		}}, nil
	})
}

func act(c *plugin.Change, verb, argument string) (err error) {
	switch verb {
	case "loop":
		plugin.Count("looping", 1)
		for {
		}
	case "recurse":
		return fmt.Errorf("%d", recurse(0))
	case "sleep":
		time.Sleep(time.Hour)
	case "block":
		select {}
	case "grow":
		for {
			hoard = append(hoard, make([]byte, 1<<20))
		}
	case "panic":
		explode()
	case "exit":
		os.Exit(3)
	case "error":
		return errors.New("no \x1b[31mthanks")
	case "huge":
		c.Emit("big", make([]byte, 2<<20))
	case "large":
		c.Emit("big", make([]byte, 600<<10))
	case "copies":
		for range 50_000 {
			c.Copy("a")
		}
	case "route":
		c.Route(argument)
	case "copy":
		c.Copy(argument)
	case "emit":
		c.Emit(argument, []byte("hello"))
	case "log":
		for range 1000 {
			plugin.Log(plugin.Info, "hello")
		}
	case "flood":
		for {
			plugin.Log(plugin.Info, "")
		}
	case "print":
		for {
			fmt.Println("hello, hello, hello, hello, hello, hello, hello, hello")
		}
	case "counters":
		for i := 0; ; i++ {
			plugin.Count(fmt.Sprint("n", i), 1)
		}
	case "lookup":
		plugin.Lookup("customer", []plugin.Value{plugin.Int(1)})
	case "lookups":
		for {
			plugin.Lookup("customer", []plugin.Value{plugin.Int(1)})
		}
	case "file":
		_, err = os.ReadFile(argument)
	case "dial":
		_, err = net.Dial("tcp", argument)
	case "look":
		return fmt.Errorf("%d variables, the year %d", len(os.Environ()), time.Now().UTC().Year())
	}
	return err
}

func recurse(depth int) int { return recurse(depth+1) + 1 }

//go:noinline
func explode() { panic("the shelf is empty") }
