"""The console, results.json and the files of failing rows, all drawn from the same evidence."""
