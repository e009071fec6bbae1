"""Other headlines for items: a fine-tuned writer, its reward, and a guard against inventions."""
