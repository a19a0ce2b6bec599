// Package e2e holds the tests that run the built bridge between a simulated Iggy and real brokers,
// and judge what an independent consumer saw.
//
// Under -short only a smoke test runs, unless -run names others.
//
// Beside the variables of package testbed, the fault suite reads these:
//
//	FAULTS      how many faults to inject; with KAFKA_LIBS, it also turns both brokers into clusters of three
//	FAULT_SEED  the seed of the faults and the workload, random by default
package e2e
