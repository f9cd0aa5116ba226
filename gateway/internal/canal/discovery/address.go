package discovery

import (
	"errors"
	"net"
	"strings"
)

// Address returns what to announce for a listener: advertise, which may lack a port, or else its own address.
func Address(advertise string, listener net.Addr) (string, error) {
	host, port, err := net.SplitHostPort(listener.String())
	if err != nil {
		return "", err
	}
	switch {
	case strings.Count(advertise, ":") == 1:
		return advertise, nil
	case advertise != "":
		host = advertise
	case net.ParseIP(host).IsUnspecified():
		host = outwardAddress()
	}
	if host == "" || strings.Contains(host, ":") {
		return "", errors.New("set canal.advertise to the name or IPv4 address that Canal's clients reach this gateway by")
	}
	return host + ":" + port, nil
}

func outwardAddress() string {
	addresses, _ := net.InterfaceAddrs() // the caller asks for a setting if there is none
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.To4() != nil && network.IP.IsGlobalUnicast() {
			return network.IP.String()
		}
	}
	return ""
}
