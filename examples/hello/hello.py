def main() -> str:
    return "Hello from Python\n"
