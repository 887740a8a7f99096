"""Following the heart through a real-time scan: source -> shots -> feed -> session -> results or display."""
