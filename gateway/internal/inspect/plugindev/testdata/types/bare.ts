console.log("a file that exports nothing");
