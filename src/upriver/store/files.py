from upriver.model.files import sync_folder, write_durably

__all__ = ["sync_folder", "write_durably"]
