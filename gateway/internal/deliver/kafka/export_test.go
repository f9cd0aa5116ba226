package kafka

// OptionsOf lets tests make a client with a producer's login.
var OptionsOf = optionsOf
