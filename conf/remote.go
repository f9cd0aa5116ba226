package conf

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

// guardAccount refuses a definition from outside the host that would send the account in
// defaults.source to a server which that block does not name.
func guardAccount(in *Instance, defaults, own map[string]any) error {
	var shared struct {
		Source sourceFile `koanf:"source"`
	}
	if err := unmarshal(&shared, map[string]any{"source": defaults["source"]}); err != nil {
		return err
	}
	inherited := shared.Source.Source
	if err := inherited.resolveFailover(); err != nil {
		return err
	}
	trusted := append(inherited.Standby, string(shared.Source.URL))
	for _, name := range slices.Sorted(maps.Keys(in.Sources)) {
		source, key, written := in.Sources[name], "source", own["source"]
		if members, ok := own["sources"].(map[string]any); ok {
			key, written = "sources."+name, members[name]
		}
		if block, _ := written.(map[string]any); block["password"] != nil || inherited.Password == "" && inherited.PasswordFile == "" {
			continue
		}
		for _, address := range append([]string{source.Address}, source.Standby...) {
			if !slices.Contains(trusted, address) {
				return fmt.Errorf("%s: the password in defaults.source goes only to the servers named there, and %s is not one; give this source its own password", key, address)
			}
		}
		if inherited.fillDefaults(); source.TLS != inherited.TLS {
			return errors.New(key + ".tls: the password in defaults.source goes only over the TLS set there; give this source its own password")
		}
		if source.AllowCleartextPassword && !inherited.AllowCleartextPassword {
			return errors.New(key + ".allow_cleartext_password: the password in defaults.source goes in clear only if that is allowed there; give this source its own password")
		}
	}
	return nil
}
