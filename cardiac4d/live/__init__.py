"""Following the heart through a real-time scan: source -> messages -> feed -> session -> results or display."""
