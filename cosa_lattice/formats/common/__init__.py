"""What every reader and writer uses: text, trees that know their lines, fields and quantities."""
