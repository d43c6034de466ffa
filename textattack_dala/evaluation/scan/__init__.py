"""The figures of a scan, its gate, and the comparison of scans."""
