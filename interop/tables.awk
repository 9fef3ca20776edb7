# Turns what `go test` prints into tables: a heading whenever the benchmark or its units change, and a row for each result.
# A benchmark with only one result gets a row for each unit.

/^(goos|goarch|pkg|cpu): |^PASS$|^ *--- PASS/ { next }
/^=== RUN/ { running = $3; next }
/^    [a-z_]+\.go:[0-9]+: / && running { $1 = ""; printf "%-56s%s\n", running, $0; next }

/^Benchmark/ && NF > 3 && $2 ~ /^[0-9]+$/ {
	sub(/^Benchmark/, "", $1)
	sub(/-[0-9]+$/, "", $1)
	name = part = list = $1
	sub(/\/.*/, "", name)
	sub(/^[^\/]*\/?/, "", part)
	heading = sprintf("%-38s", name)
	row = sprintf("  %-36s", part)
	for (i = 3; i < NF; i += 2) {
		value = $i
		unit = $(i + 1)
		if (unit == "ns/op") {
			value /= 1e9
			unit = "s"
		}
		gsub(/×/, "x", unit) # awks differ on its width
		value = sprintf(value >= 100 ? "%.0f" : "%.3g", value)
		list = list sprintf("\n  %-36s %9s", unit, value)
		cell = " %" (length(unit) < 8 ? 9 : length(unit) + 1) "s"
		heading = heading sprintf(cell, unit)
		row = row sprintf(cell, value)
	}
	if (part == "")
		row = list
	else if (heading != last)
		print heading
	last = heading
	print row
	fflush()
	next
}

{ print }
