package importer

import (
	"bytes"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"math/big"
	"strings"
)

func password(s *scope) string {
	text := s.text(in+"dbPassword", "source.password")
	if !s.flag(in+"enableDruid", "source.password", false) {
		return text
	}
	plain, err := decrypt(text, s.text(in+"pwdPublicKey", "source.password"))
	if err != nil {
		s.fail(in+"dbPassword", err)
	}
	s.warn("the decrypted password is in the instance's file; source.password_file or ${VAR} can keep it elsewhere")
	return strings.ReplaceAll(plain, "${", "$${")
}

// decrypt reads a password that Druid encrypted with a private RSA key, which crypto/rsa has no operation for.
func decrypt(encrypted, publicKey string) (string, error) {
	const maxKeyBits = 16384
	der, _ := base64.StdEncoding.DecodeString(publicKey) // what does not decode does not parse
	parsed, _ := x509.ParsePKIXPublicKey(der)
	key, ok := parsed.(*rsa.PublicKey)
	if !ok || key.N.BitLen() > maxKeyBits {
		return "", errors.New("enableDruid is true, but pwdPublicKey is not an RSA public key in Base64")
	}
	cipher, err := base64.StdEncoding.DecodeString(encrypted)
	opened := new(big.Int).Exp(new(big.Int).SetBytes(cipher), big.NewInt(int64(key.E)), key.N).FillBytes(make([]byte, key.Size()))
	padding, plain, found := bytes.Cut(bytes.TrimPrefix(opened, []byte{0, 1}), []byte{0})
	if err != nil || !found || len(padding) < 8 || len(bytes.Trim(padding, "\xff")) > 0 {
		return "", errors.New("it was not encrypted with the key that pwdPublicKey belongs to; if it is plain, set enableDruid to false")
	}
	return string(plain), nil
}
