// Package interop has other people's SQL Server clients judge the simulator, and Debezium
// and query engines judge lakefeed. Its tests need the build tag interop: run `make interop`.
package interop
