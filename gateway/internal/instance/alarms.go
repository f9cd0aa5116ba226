package instance

import "github.com/sluice-cdc/sluice/gateway/internal/alarm"

func (m *member) alarm(kind alarm.Kind, text string) {
	m.session.gateway.Bell.Ring(alarm.Alarm{Kind: kind, Instance: m.session.name, Source: m.name, Text: text})
}
