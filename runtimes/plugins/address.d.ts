// Installing a plugin writes address.js beside it. See `shared_files` in files.py.
export const ADDRESS_FILE: string;
