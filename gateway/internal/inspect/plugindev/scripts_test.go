package plugindev

import "testing"

func TestScriptExample(t *testing.T) {
	suite, err := Open(root+"examples/plugins/booktags", "", t.Output())
	if err != nil {
		t.Fatal(err)
	}
	defer suite.Close()
	if _, err := suite.Test(t.Context()); err != nil {
		t.Error(err)
	}
}
